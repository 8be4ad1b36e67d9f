"""What both models share. Not a public interface."""
