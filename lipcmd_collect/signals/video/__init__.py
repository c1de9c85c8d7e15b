"""Video of the lips: its files, landmarks, crops and checks."""
