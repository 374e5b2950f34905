# MMDetection's DETR, shaped for the weights detr://facebook/detr-resnet-50. A person is class 1.
_base_ = ["mmdet::detr/detr_r50_8xb2-150e_coco.py"]

model = dict(bbox_head=dict(num_classes=91))
