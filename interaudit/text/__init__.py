"""Every sentence, heading and caption of a result, as plain text. It computes no statistics."""
