"""Falls, simulated with a MuJoCo rag doll that has muscle tone and tries to protect itself."""
