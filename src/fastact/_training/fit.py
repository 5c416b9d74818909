from fastact._report import ConvergenceWarning
fit = None
