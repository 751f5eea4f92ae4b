"""One module for each algorithm. None of them imports KerasTuner."""
