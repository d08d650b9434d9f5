"""Which trial learnt best?"""
