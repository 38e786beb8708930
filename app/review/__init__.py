"""The review queue: the cases that it asks about, and what comes of each answer.

The queue is not stored: it is a filter's cases without those that a `Decision` answers. A decision
that changes something stands only while its edit is in force.
"""
