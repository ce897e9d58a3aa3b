"""An agent in a `.py` file, which runs in a process of its own, as Python would run it from its folder.

the caller's process                          the file's process
agent.py: FileAgent stands in for it    <->   host.py answers, and loading.py imports the file
process.py starts it, and asks                messages.py has what passes between the two
"""
