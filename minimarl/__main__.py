from minimarl.cli import main

main()
