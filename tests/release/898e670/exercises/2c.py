from classroom.checks import call, expect

def check_words_are_counted(lab):
    lab.write("a.txt", "one two\nthree")
    results = lab.run(call("count_words", path="a.txt"), "Done.").requests[1].results
    expect("the result 3", results == ["3"], results)
