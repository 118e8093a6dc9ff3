"""The one resumable, distributed loop for methods trained by gradient descent."""
