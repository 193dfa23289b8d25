"""The functions, the command and the deployment, against moto."""
