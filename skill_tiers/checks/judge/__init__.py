"""Grade LLM-judged checks. The judge must support each passing verdict with evidence."""
