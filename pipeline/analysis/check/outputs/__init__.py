"""What is shown beside the verdicts: JUnit XML, notes, and the limits that the report draws."""
