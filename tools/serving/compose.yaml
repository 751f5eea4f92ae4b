# MODELS=$PWD/served docker compose -f tools/serving/compose.yaml up
services:
  serving:
    image: tensorflow/serving
    entrypoint:
      - tensorflow_model_server
      - --rest_api_port=8501
      - --model_config_file=/config/models.config
      - --enable_batching
      - --batching_parameters_file=/config/batching.config
    ports:
      - "127.0.0.1:8501:8501"
    volumes:
      - "${MODELS:?set MODELS to the parent of the version folders}:/models/chest:ro"
      - ".:/config:ro"
