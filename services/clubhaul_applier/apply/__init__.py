"""Write a revision's objects, keep them so, judge their health and prune them."""
