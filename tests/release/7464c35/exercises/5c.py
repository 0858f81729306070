from classroom.checks import call, expect

def check_requests_are_counted(lab):
    run = lab.run(call("glob", pattern="*"), "Done.")
    expect("the line 'request 3'", "request 3" in run.screen, run.screen)
