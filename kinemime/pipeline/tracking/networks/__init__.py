"""The neural networks that find a person's raw landmarks in a frame.

Start at `landmark_backend.py`. `roi_tracker.py` keeps to one person, and `landmarks.py` defines the result.
`model_files.py` fetches the models and converts them with `tflite_graph.py`, `pruning.py` and `quantization.py`.
"""
