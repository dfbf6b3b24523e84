"""What a pod costs on a node besides the power that it draws there."""
