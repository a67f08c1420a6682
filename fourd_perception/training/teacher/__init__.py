"""The image branch of X4D-SceneFormer. It teaches the point network, and is no part of a saved model."""
