"""What the commands of both tasks share."""
