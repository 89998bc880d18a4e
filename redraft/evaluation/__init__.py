"""Measuring recipes. One runner carries tasks out; an arm is one way to do a task; a judge says
which texts pass.

`study` sets the loop against plain calls, `comparison` one recipe against another, and
`calibration` a judge against people.
"""
