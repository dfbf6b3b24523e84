"""Where each zone is heading, estimated from readings and from the pods that they do not show
yet."""
