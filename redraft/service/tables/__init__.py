"""What a table means, for every way in.

`submitting` reads the `rows`, finds each one's `previous` self by `matching`, and asks `deciding`
what becomes of it. `starting` carries that out. `output` writes the results, each with a `record`.
"""
