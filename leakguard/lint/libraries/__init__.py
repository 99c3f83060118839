"""What is known of each library's calls."""
