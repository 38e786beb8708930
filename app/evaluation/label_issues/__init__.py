"""Labels that are probably wrong, ranked: by a run, or else by their neighbours' labels.

A detector's run itself shows how often a prediction of some score and size is right, so there is no
threshold to set. Neighbours judge a category only if the embeddings can see it: it has over ten
labels, 60% of them agree with their vote, and 60% of the votes for it are right.
"""
