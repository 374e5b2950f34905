# FLOPs counts multiply-adds, as elsewhere in OpenMMLab. Results are ours; "Paper Figures" are the
# authors', and are not reproduced.
Collections:
- Name: FeatER
  Paper: {Title: 'FeatER: An Efficient Network for Human Reconstruction via Feature Map-Based TransformER'}
  README: docs/model-zoo.md
Models:
- Name: feater-open_dinov2-s_2xb20-16k_everyday-196x196
  Alias: feater-open
  In Collection: FeatER
  Config: configs/feater/feater-open_dinov2-s_2xb20-16k_everyday-196x196.py
  Metadata:
    Parameters: 24313706
    FLOPs: 4784539426
    Training Data: [COCO, Stanford40, LSP, Synthetic people]
  Results:
  - Task: Body 2D Keypoint
    Dataset: LSP 601-1000, loosened boxes
    Metrics: {PCK@0.2: 89.5}
  - Task: Body 2D Keypoint
    Dataset: COCO val2017, 966 people
    Metrics: {AP: 52.2}
  Packaged Weights: weights/data/feater-open.pth
- Name: feater-open-tiny_mobilenetv4-s_2xb24-21k_everyday-224x224
  Alias: feater-open-tiny
  In Collection: FeatER
  Config: configs/feater/feater-open-tiny_mobilenetv4-s_2xb24-21k_everyday-224x224.py
  Metadata:
    Parameters: 5607018
    FLOPs: 563579458
    Training Data: [COCO, Stanford40, LSP, Synthetic people]
  Results:
  - Task: Body 2D Keypoint
    Dataset: COCO val2017, 966 people
    Metrics: {AP: 34.1}
  Packaged Weights: weights/data/feater-open-tiny.pth
- Name: feater_hrnet-w32-s3_8xb64-210e_coco-256x192
  Alias: feater-coco
  In Collection: FeatER
  Config: configs/feater/feater_hrnet-w32-s3_8xb64-210e_coco-256x192.py
  Metadata:
    Parameters: 8087217
    FLOPs: 5177180160
    Training Data: [COCO]
  Results: []
  Paper Figures:
    Tables: [1, 3, 5]
    Parameters (M): 8.1
    Multiply-adds (G): 5.4
    COCO AP: 74.9
    COCO AP@0.5: 89.8
    COCO AP@0.75: 81.6
    COCO AP (M): 71.2
    COCO AP (L): 81.7
    COCO AR: 80.0
- Name: feater-hybrik_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh
  In Collection: FeatER
  Config: configs/feater/feater-hybrik_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
  Paper Figures:
    Tables: [2, 5]
    Parameters (M): 11.4
    Multiply-adds (G): 8.8
    Human3.6M MPJPE: 49.9
    Human3.6M PA-MPJPE: 32.8
    3DPW MPJPE: 73.4
    3DPW PA-MPJPE: 45.9
    3DPW MPVE: 86.9
- Name: feater-released_hrnet-w32-s3_8xb10-60e_mix-256x256
  Alias: feater-released
  In Collection: FeatER
  Config: configs/feater/feater-released_hrnet-w32-s3_8xb10-60e_mix-256x256.py
  Metadata:
    Parameters: 11492028
    FLOPs: 10178620416
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
  Paper Figures:
    Tables: [2]
    Parameters (M): 11.4
    Multiply-adds (G): 8.8
    Human3.6M MPJPE: 49.9
    Human3.6M PA-MPJPE: 32.8
    3DPW MPJPE: 73.4
    3DPW PA-MPJPE: 45.9
    3DPW MPVE: 86.9
- Name: feater_res50_8xb64-210e_coco-256x192
  Alias: feater-coco-res50
  In Collection: FeatER
  Config: configs/feater/feater_res50_8xb64-210e_coco-256x192.py
  Metadata:
    Parameters: 28105969
    FLOPs: 4697456640
    Training Data: [COCO]
  Results: []
- Name: feater-no-transformer_hrnet-w32-s3_8xb64-210e_coco-256x192
  Alias: feater-coco-no-transformer
  In Collection: FeatER
  Config: configs/feater/ablations/feater-no-transformer_hrnet-w32-s3_8xb64-210e_coco-256x192.py
  Metadata:
    Parameters: 7686193
    FLOPs: 4686446592
    Training Data: [COCO]
  Results: []
  Paper Figures:
    Tables: [3]
    Parameters (M): 7.2
    Multiply-adds (G): 4.4
    COCO AP: 72.9
    COCO AP@0.5: 87.8
    COCO AP@0.75: 79.1
    COCO AP (M): 69.0
    COCO AP (L): 78.3
    COCO AR: 76.4
- Name: feater-vanilla-s_hrnet-w32-s3_8xb64-210e_coco-256x192
  Alias: feater-coco-vanilla-s
  In Collection: FeatER
  Config: configs/feater/ablations/feater-vanilla-s_hrnet-w32-s3_8xb64-210e_coco-256x192.py
  Metadata:
    Parameters: 19532977
    FLOPs: 5070225408
    Training Data: [COCO]
  Results: []
  Paper Figures:
    Tables: [3]
    Parameters (M): 19.5
    Multiply-adds (G): 5.4
    COCO AP: 74.0
    COCO AP@0.5: 89.2
    COCO AP@0.75: 80.4
    COCO AP (M): 70.4
    COCO AP (L): 79.5
    COCO AR: 78.4
- Name: feater-vanilla-l_hrnet-w32-s3_8xb64-210e_coco-256x192
  Alias: feater-coco-vanilla-l
  In Collection: FeatER
  Config: configs/feater/ablations/feater-vanilla-l_hrnet-w32-s3_8xb64-210e_coco-256x192.py
  Metadata:
    Parameters: 69137713
    FLOPs: 6661963776
    Training Data: [COCO]
  Results: []
  Paper Figures:
    Tables: [3]
    Parameters (M): 69.1
    Multiply-adds (G): 9.8
    COCO AP: 75.1
    COCO AP@0.5: 90.2
    COCO AP@0.75: 81.3
    COCO AP (M): 71.0
    COCO AP (L): 81.8
    COCO AR: 80.0
- Name: feater-rec2d_hrnet-w32-s3_8xb64-210e_coco-256x192
  Alias: feater-coco-rec2d
  In Collection: FeatER
  Config: configs/feater/ablations/feater-rec2d_hrnet-w32-s3_8xb64-210e_coco-256x192.py
  Metadata:
    Parameters: 8488241
    FLOPs: 5667913728
    Training Data: [COCO]
  Results: []
  Paper Figures:
    Tables: [5]
    COCO AP: 75.3
    COCO AR: 80.2
- Name: feater-hybrik-no3dpw_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-no3dpw
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-no3dpw_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP]
  Results: []
  Paper Figures:
    Tables: [2, 4, 7]
    Parameters (M): 11.4
    Multiply-adds (G): 8.8
    Human3.6M MPJPE: 49.9
    Human3.6M PA-MPJPE: 32.8
    Human3.6M Directions/MPJPE: 46.3
    Human3.6M Eating/MPJPE: 45.7
    Human3.6M Phoning/MPJPE: 54.7
    Human3.6M Photo/MPJPE: 55.6
    Human3.6M Posing/MPJPE: 43.0
    Human3.6M Purchases/MPJPE: 47.2
    Human3.6M SittingDown/MPJPE: 65.7
    Human3.6M WalkDog/MPJPE: 53.2
    Human3.6M Smoking/MPJPE: 49.6
    3DPW MPJPE: 88.4
    3DPW PA-MPJPE: 54.5
    3DPW MPVE: 105.6
- Name: feater-hybrik-no-transformer_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-no-transformer
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-no-transformer_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 10334908
    FLOPs: 8232463360
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP]
  Results: []
  Paper Figures:
    Tables: [4]
    Parameters (M): 9.7
    Multiply-adds (G): 6.9
    Human3.6M MPJPE: 54.4
    Human3.6M PA-MPJPE: 39.1
    3DPW MPJPE: 92.5
    3DPW PA-MPJPE: 56.9
    3DPW MPVE: 109.6
- Name: feater-hybrik-vanilla-s_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-vanilla-s
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-vanilla-s_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 35603388
    FLOPs: 9050352640
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP]
  Results: []
  Paper Figures:
    Tables: [4]
    Parameters (M): 30.5
    Multiply-adds (G): 8.9
    Human3.6M MPJPE: 52.7
    Human3.6M PA-MPJPE: 37.6
    3DPW MPJPE: 90.6
    3DPW PA-MPJPE: 55.3
    3DPW MPVE: 107.4
- Name: feater-hybrik-vanilla-l_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-vanilla-l
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-vanilla-l_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 136385724
    FLOPs: 12284161024
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP]
  Results: []
  Paper Figures:
    Tables: [4]
    Parameters (M): 127.7
    Multiply-adds (G): 18.2
    Human3.6M MPJPE: 48.3
    Human3.6M PA-MPJPE: 33.7
    3DPW MPJPE: 88.3
    3DPW PA-MPJPE: 54.8
    3DPW MPVE: 105.6
- Name: feater-hybrik-no-rec_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-no-rec
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-no-rec_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 10846908
    FLOPs: 8937106432
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
  Paper Figures:
    Tables: [5]
    Parameters (M): 10.4
    Multiply-adds (G): 7.7
    Human3.6M MPJPE: 53.3
    3DPW MPVE: 94.5
- Name: feater-hybrik-no-rec-no3dpw_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-no-rec-no3dpw
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-no-rec-no3dpw_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 10846908
    FLOPs: 8937106432
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP]
  Results: []
  Paper Figures:
    Tables: [7]
    Human3.6M MPJPE: 53.3
    Human3.6M Directions/MPJPE: 50.1
    Human3.6M Eating/MPJPE: 49.5
    Human3.6M Phoning/MPJPE: 56.8
    Human3.6M Photo/MPJPE: 60.0
    Human3.6M Posing/MPJPE: 46.3
    Human3.6M Purchases/MPJPE: 51.0
    Human3.6M SittingDown/MPJPE: 69.4
    Human3.6M WalkDog/MPJPE: 57.8
    Human3.6M Smoking/MPJPE: 52.4
    3DPW MPJPE: 89.9
    3DPW MPVE: 106.9
- Name: feater-hybrik-rec2d_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-rec2d
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-rec2d_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
  Paper Figures:
    Tables: [5]
    Parameters (M): 11.4
    Multiply-adds (G): 8.8
    Human3.6M MPJPE: 52.8
    3DPW MPVE: 88.7
- Name: feater-hybrik-rec-both_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-rec-both
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-rec-both_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11870908
    FLOPs: 10346392576
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
  Paper Figures:
    Tables: [5]
    Parameters (M): 12.5
    Multiply-adds (G): 10.0
    Human3.6M MPJPE: 49.8
    3DPW MPVE: 87.1
- Name: feater-hybrik-mask10_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-mask10
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-mask10_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
- Name: feater-hybrik-mask20_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-mask20
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-mask20_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
- Name: feater-hybrik-mask40_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-mask40
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-mask40_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
- Name: feater-hybrik-mask50_hrnet-w32-s3_4xb24-60e_mix-256x256
  Alias: feater-mesh-mask50
  In Collection: FeatER
  Config: configs/feater/ablations/feater-hybrik-mask50_hrnet-w32-s3_4xb24-60e_mix-256x256.py
  Metadata:
    Parameters: 11358908
    FLOPs: 9641749504
    Training Data: [Human3.6M, COCO, MPI-INF-3DHP, 3DPW]
  Results: []
