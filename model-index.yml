Import:
  - configs/feater/metafile.yml
