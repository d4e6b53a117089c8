"""Faults on a real node: the stage that they need, their catalogue, and the judge of what they leave."""
