"""The reference interpreter: evaluates an input program sequentially with NumPy.

It shares no lowering with the pipeline. The module named after a dialect has that dialect's `RULES`, a table by op
name, and is imported when the first such op is met.
"""
