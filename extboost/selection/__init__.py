"""From a training's options to the views of a store that it learns from and is scored on."""
