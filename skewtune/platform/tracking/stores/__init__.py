"""Run stores: MLflow's client, or direct SQL to the study's own MLflow database."""
