"""What each specification allows: the profiles' files, and how they are read and chosen."""
