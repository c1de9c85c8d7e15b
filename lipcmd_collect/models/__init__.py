"""The LIPCMD paper's pipeline: features, classifiers, LipReader, training and recognition."""
