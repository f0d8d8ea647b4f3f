# gpuimb with RAPIDS. From the repository's root:
#     conda env create -f environment-gpu.yml && conda activate gpuimb && pip install --no-deps .
# For a CUDA 12 driver, change cuda-version to 12.
name: gpuimb
channels:
  - rapidsai
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  # The GPU libraries. RAPIDS narrows several of the ranges below.
  - cuda-version=13
  - cupy>=14.2
  - cudf=26.10
  - cuml=26.10
  # As in pyproject.toml.
  - altair>=5.5
  - chardet>=7.2
  - cyclopts>=4.0
  - python-duckdb>=1.4
  - fastexcel>=0.14
  - jinja2>=3.1.6
  - joblib>=1.4
  - lightgbm>=4.6
  - narwhals>=2.0
  - numba>=0.61
  - numpy>=2.0.2
  - packaging>=24
  - pandas>=2.2.3
  - platformdirs>=4
  - psutil>=6
  - pyarrow>=19.0.1
  - scikit-learn>=1.6.1
  - scipy>=1.14
  - skops>=0.12
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - vl-convert-python>=1.7
  # XGBoost's Linux wheel always has CUDA, where conda may settle for a CPU build.
  - pip:
      - xgboost>=3.0
