"""An agent in a `.py` file, which runs in its own process, as if Python had been started in the file's folder.

In the caller's process:
    agent.py     has `FileAgent`, a proxy that passes each call on to the real agent
    process.py   starts the file's process when it is needed, and sends it requests
    guarded.py   starts that process through guard.py (below), and keeps it within its limits of time and memory
In the file's process:
    host.py      holds the real agents, and answers the requests
    loading.py   imports the file
Between the two:
    messages.py  has the messages that pass between the processes
    guard.py     is a third, small process, which makes sure that the file's process does not outlive the caller
"""
