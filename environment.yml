# From the repository's root: conda env create -f environment.yml
name: uqseg
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.13.0
      - --editable .[dev]
