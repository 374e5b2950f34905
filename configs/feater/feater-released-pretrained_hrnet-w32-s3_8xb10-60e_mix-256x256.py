# feater-released, started as the authors start it: from their feater_pretrain.pth, which
# https://github.com/zczcwh/POTTER links to in the folder human_mesh_recovery.
_base_ = ["feater-released_hrnet-w32-s3_8xb10-60e_mix-256x256.py"]

model = dict(init_cfg=dict(_delete_=True, type="StageOne", checkpoint="data/feater_pretrain.pth"))
