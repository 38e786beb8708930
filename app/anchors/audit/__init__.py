"""Every object's verdict at once, with the same bits as the dense assignment of each image.

An IoU of t needs a shared area of t (A + B) / (1 + t). That rules most shapes out at once, and
leaves a small rectangle of cells for each of the rest. The kernel widens that rectangle past any
rounding, and scores only the anchors in it, with the dense assignment's own operations. The nearest
anchor of the best-fitting shape gives the first t, which rises as better ones are found. An object
with no rival near it gets its anchors at once. The others' claims meet in a table with an entry for
each anchor that anybody wants. A box that overlaps no anchor ties with all of them, and takes the
same path with a full table.
"""
