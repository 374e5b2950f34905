# "Paper Figures" are the authors', from their supplement, and are not reproduced.
Collections:
- Name: DC-GNet
  Paper: {Title: 'DC-GNet: Deep Mesh Relation Capturing Graph Convolution Network for 3D Human Shape Reconstruction'}
  README: docs/dcgnet.md
Models:
- Name: dcgnet_res50_4xb16-50e_mix-224x224
  Alias: dcgnet
  In Collection: DC-GNet
  Config: configs/dcgnet/dcgnet_res50_4xb16-50e_mix-224x224.py
  Metadata:
    Parameters: 32146570
    FLOPs: 4347336032
    Training Data: [Human3.6M, UP-3D, MPI-INF-3DHP, COCO, LSP, MPII]
  Results: []
  Paper Figures:
    3DPW PA-MPJPE: 59.1
    MPI-INF-3DHP PCK: 80.4
    MPI-INF-3DHP AUC: 40.7
    MPI-INF-3DHP MPJPE: 97.2
    MPI-INF-3DHP PA-PCK: 93.8
    MPI-INF-3DHP PA-AUC: 58.8
    MPI-INF-3DHP PA-MPJPE: 62.5
- Name: dcgnet-open_feater-open_2xb8-500_synthetic-196x196
  Alias: dcgnet-open
  In Collection: DC-GNet
  Config: configs/dcgnet/dcgnet-open_feater-open_2xb8-500_synthetic-196x196.py
  Metadata:
    Parameters: 25941472
    FLOPs: 4876510274
    Training Data: [Synthetic people, COCO]
  Results: []
- Name: dcgnet-fixed-adjacency
  Alias: dcgnet-fixed-adjacency
  In Collection: DC-GNet
  Config: configs/dcgnet/ablations/dcgnet-fixed-adjacency.py
  Metadata:
    Parameters: 32054930
    FLOPs: 4323407200
    Training Data: [Human3.6M, UP-3D, MPI-INF-3DHP, COCO, LSP, MPII]
  Results: []
- Name: dcgnet-no-completion
  Alias: dcgnet-no-completion
  In Collection: DC-GNet
  Config: configs/dcgnet/ablations/dcgnet-no-completion.py
  Metadata:
    Parameters: 32146570
    FLOPs: 4347336032
    Training Data: [Human3.6M, UP-3D, MPI-INF-3DHP, COCO, LSP, MPII]
  Results: []
- Name: dcgnet-open-fixed-adjacency
  Alias: dcgnet-open-fixed-adjacency
  In Collection: DC-GNet
  Config: configs/dcgnet/ablations/dcgnet-open-fixed-adjacency.py
  Metadata:
    Parameters: 25849832
    FLOPs: 4870433858
    Training Data: [Synthetic people, COCO]
  Results: []
- Name: dcgnet-open-no-completion
  Alias: dcgnet-open-no-completion
  In Collection: DC-GNet
  Config: configs/dcgnet/ablations/dcgnet-open-no-completion.py
  Metadata:
    Parameters: 25941472
    FLOPs: 4876510274
    Training Data: [Synthetic people, COCO]
  Results: []
