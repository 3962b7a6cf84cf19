"""Running studies: planning, scheduling, the workers' pipeline, executors and MLflow."""
