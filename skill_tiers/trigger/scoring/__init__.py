"""TF-IDF scoring. It imports scikit-learn, so import it lazily."""
