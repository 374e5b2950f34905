# feater-open on LSP 601-1000, with each side of the tight boxes moved out by 2 to 12%.
_base_ = ["../feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

first, *later = _base_.test_dataloader.dataset.pipeline
test_dataloader = dict(
    dataset=dict(
        type="LspDataset",
        data_root="data/lsp",
        ann_file="val.json",
        data_prefix=dict(img="images"),
        pipeline=[first, dict(type="LoosenBox"), *later],
    )
)
test_evaluator = dict(_delete_=True, type="LimbPCK")
