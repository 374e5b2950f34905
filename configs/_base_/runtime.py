_base_ = ["mmpose::_base_/default_runtime.py"]

custom_imports = dict(imports=["feater_mm.plugin"])
default_hooks = dict(checkpoint=dict(type="FiniteCheckpointHook"))
custom_hooks = [
    dict(type="SyncBuffersHook"),
    dict(type="StepSeedHook"),
    dict(type="InitialWeightsHook"),
    dict(type="LabelCheckHook"),
    dict(type="PredictionPicturesHook"),
]
randomness = dict(seed=0)
visualizer = dict(type="MeshPoseVisualizer")
