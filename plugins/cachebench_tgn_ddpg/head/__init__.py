"""The head: a small network that refines the TGN's forecast at every plan. It is not in the patent.

`forecasting` ties the parts together. `covisitation` and `features` compute the inputs, and `hazard` is the model.
"""
