"""What looks like what: embeddings of images and objects, their neighbours, and their map."""
