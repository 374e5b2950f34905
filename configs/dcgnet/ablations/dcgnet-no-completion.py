_base_ = ["../dcgnet_res50_4xb16-50e_mix-224x224.py"]

model = dict(head=dict(completion=0.0))
