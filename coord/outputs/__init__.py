"""What a study leaves for people: its folder, its model's files and its report."""
