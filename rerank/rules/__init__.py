"""A shop's business rules, which every list obeys: the baseline's and each method's, in the study and afterwards."""
