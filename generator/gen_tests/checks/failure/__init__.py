"""What a check says when the models differ."""
