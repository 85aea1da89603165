agent_definitions:
  claude:
    version: 2.1.358
