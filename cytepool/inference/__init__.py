"""Tests of scores and of genes: limma and voom, their safeguards, and what they return."""
