Import:
  - configs/feater/metafile.yml
  - configs/dcgnet/metafile.yml
