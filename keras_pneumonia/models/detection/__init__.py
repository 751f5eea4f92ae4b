"""Detectors: their necks and heads, anchors, loss and decoding. Only this imports keras-cv.

A detector's output is (batch, anchors, 4 + findings): box offsets, then a logit for each finding.
"""
