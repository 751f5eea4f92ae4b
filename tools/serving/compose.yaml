# MODELS=$PWD/served docker compose -f tools/serving/compose.yaml up
services:
  serving:
    image: tensorflow/serving:2.20.0
    entrypoint:
      - tensorflow_model_server
      - --rest_api_port=8501
      - --model_config_file=/config/models.config
      - --model_config_file_poll_wait_seconds=10
      # Batching merges different clients' requests, and they then fail together. See
      # docs/serving.md before you turn it on.
      # - --enable_batching
      # - --batching_parameters_file=/config/batching.config
    ports:
      - "127.0.0.1:8501:8501"
    volumes:
      - "${MODELS:?set MODELS to the parent of the version folders}:/models/chest:ro"
      - ".:/config:ro"
