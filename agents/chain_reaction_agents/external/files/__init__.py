"""An agent in a `.py` file, which runs in its own process, as if Python had been started in the file's folder.

the caller's process                          the file's process
agent.py has FileAgent, its proxy       <->   host.py answers requests, and loading.py imports the file
process.py starts it and sends requests       messages.py has the messages that pass between the two
"""
