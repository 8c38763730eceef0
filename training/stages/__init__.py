"""The stages that train a new model, and the trainer that runs them in order."""
