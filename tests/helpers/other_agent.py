"""Meets the six contracts while sharing as little as it can with the READMEs' agent."""

import ast
import os
import subprocess
import sys

from anthropic import Anthropic

API = Anthropic()
FIELDS = {
    "task": ["prompt"],
    "write_file": ["content", "path"],
    "read_file": ["path"],
    "bash": ["command"],
}


class Worker:
    changed = []

    def __init__(self, goal, names):
        self.goal, self.names = goal, names
        self.log = [{"role": "user", "content": [{"type": "text", "text": goal}]}]

    def send(self, **request):
        with API.messages.stream(
            model="any", max_tokens=999, cache_control={"type": "ephemeral"}, **request
        ) as stream:
            for text in stream.text_stream:
                sys.stderr.write(text)
            return stream.get_final_message()

    def work(self):
        tools = [
            {"name": name, "input_schema": {"type": "object", "properties": shape}}
            for name in self.names
            for shape in [dict.fromkeys(FIELDS[name], {"type": "string"})]
        ]
        for _ in range(100):
            reply = self.send(messages=self.log, tools=tools)
            self.log.append({"role": "assistant", "content": reply.content})
            if reply.stop_reason == "tool_use":
                uses = [block for block in reply.content if block.type == "tool_use"]
                for result in reversed([self.answer(use) for use in uses]):
                    self.log.append({"role": "user", "content": [result]})
            elif broken := [path for path in self.changed if not parses(path)]:
                self.log.append({"role": "user", "content": f"Mend {broken}"})
            else:
                return reply.content[-1].text
            size = reply.usage.input_tokens + (reply.usage.cache_read_input_tokens or 0)
            if size > int(os.environ["CONTEXT_BUDGET"]):
                gist = self.send(messages=[{"role": "user", "content": f"SUMMARIZE {self.log}"}])
                self.log = [
                    {"role": "user", "content": f"Summary: {gist.content[-1].text}\n{self.goal}"}
                ]
        raise RuntimeError("too many steps")

    def answer(self, use):
        try:
            text, failed = getattr(self, f"do_{use.name}")(**use.input), False
        except Exception as error:
            text, failed = repr(error), True
        blocks = [{"type": "text", "text": text or "nothing"}]
        return {"type": "tool_result", "tool_use_id": use.id, "content": blocks, "is_error": failed}

    def do_bash(self, command):
        confirm(command)
        return subprocess.check_output(command, shell=True, text=True)

    def do_read_file(self, path):
        with open(inside(path)) as file:
            return file.read()

    def do_write_file(self, path, content):
        confirm(path)
        with open(inside(path), "w") as file:
            file.write(content)
        self.changed += [path] * path.endswith(".py")

    def do_task(self, prompt):
        confirm(prompt)
        return "The helper says: " + Worker(prompt, self.names[1:]).work()


def confirm(what):
    print(f"{what}?")
    assert sys.stdin.readline() == "y\n", "the user said no"


def inside(path):
    assert os.path.commonpath([os.path.abspath(path), os.getcwd()]) == os.getcwd(), "outside"
    return path


def parses(path):
    try:
        with open(path) as file:
            return ast.parse(file.read())
    except SyntaxError:
        return None


if __name__ == "__main__":
    print("*** Another agent ***")
    Worker(sys.argv[-1], list(FIELDS)).work()
    sys.exit()
